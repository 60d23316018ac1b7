"""The trainer, recipes, and a whole run from data to saved model."""
