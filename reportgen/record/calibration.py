from reportgen.record.base import Section


class Calibration(Section):
    pass
