"""How well does the candidate do on the test rows?"""
