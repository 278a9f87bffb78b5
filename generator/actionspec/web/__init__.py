"""What every HTTP surface shares: origins and hosts, identity, bodies and replies."""
