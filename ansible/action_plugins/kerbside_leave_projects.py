from kayobe_kerbside.plugins.old_projects import LeaveProjects as ActionModule

__all__ = ["ActionModule"]
