"""From labels as files and models spell them to codes in one order."""
