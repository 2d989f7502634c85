from reportgen.record.base import Section


class Soundness(Section):
    pass
