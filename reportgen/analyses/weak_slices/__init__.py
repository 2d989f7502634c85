"""Where does the candidate fail more than its own scores would lead one to expect?"""
