"""What tests share: a scratch project, and real processes and clients to reach it with."""
