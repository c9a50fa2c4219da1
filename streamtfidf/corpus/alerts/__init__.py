"""The search behind alerts: every earlier document that matches the one that has just arrived."""
