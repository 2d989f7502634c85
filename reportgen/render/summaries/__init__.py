"""The short forms of a report: terminal, Markdown, JUnit and mail."""
