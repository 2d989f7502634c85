"""How much does the result depend on the rows that the model happened to be trained on?"""
