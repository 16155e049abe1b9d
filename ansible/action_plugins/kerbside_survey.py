from kayobe_kerbside.plugins.survey import SurveyStep as ActionModule

__all__ = ["ActionModule"]
