"""The names on which the REST surface, its client and its OpenAPI document agree."""

PREFIX = "/api/"
APPROVAL_HEADER = "Approval-Token"
