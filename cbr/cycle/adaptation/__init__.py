"""Moving the outcomes of precedents to what they would be for the query."""
