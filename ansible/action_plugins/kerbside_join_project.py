from kayobe_kerbside.plugins.moving import JoinProject as ActionModule

__all__ = ["ActionModule"]
