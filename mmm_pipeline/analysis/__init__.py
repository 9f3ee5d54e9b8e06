"""What a fit says: ROAS, the plan, the audit of the anchors and the validations."""
