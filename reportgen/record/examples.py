from reportgen.record.base import Section


class Examples(Section):
    pass
