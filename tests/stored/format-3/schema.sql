CREATE TABLE grants (id INTEGER PRIMARY KEY, org TEXT NOT NULL);
INSERT INTO grants (org) VALUES ('acme'), ('beta'), ('acme');
