"""The names on which the REST surface, its client and its OpenAPI document agree."""

PREFIX = "/api/"
APPROVAL_HEADER = "Approval-Token"
QUESTION = "question"
"""The key of a 428's body that holds the approval question."""
