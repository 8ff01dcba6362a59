"""The Array API standard on handles."""
