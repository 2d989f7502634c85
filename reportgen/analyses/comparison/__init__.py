"""Is the candidate better than the other models, on the same rows?"""
