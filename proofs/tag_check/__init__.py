"""The properties in rtl_props/tag_check, and putting any design under them."""
