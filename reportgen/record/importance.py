from reportgen.record.base import Section


class Importance(Section):
    pass
