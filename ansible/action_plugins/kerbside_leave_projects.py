from kayobe_kerbside.plugins.moving import LeaveProjects as ActionModule

__all__ = ["ActionModule"]
