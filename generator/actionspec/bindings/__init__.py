"""What carries an action out."""
