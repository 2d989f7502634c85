from reportgen.record.base import Section


class Robustness(Section):
    pass
