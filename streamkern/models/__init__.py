"""The estimators: validation, features and tuning."""
