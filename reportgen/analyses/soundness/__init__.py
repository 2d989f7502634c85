"""Can the test itself be trusted?"""
