"""References, strategies and checks that the tests share."""
