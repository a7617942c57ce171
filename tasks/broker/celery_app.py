import ssl

from celery import Celery

from configs.settings import Settings

WORK_TASK = "rhapsode.work"
SOCKET_SECONDS = 2


def create_celery(settings: Settings) -> Celery:
    app = Celery("rhapsode", set_as_current=False, fixups=())
    if settings.broker_url is None:
        url = "embedded://localhost"
        app.conf.broker_transport = "tasks.broker.embedded:Transport"
        options: dict[str, object] = {"path": str(settings.folder("run") / "broker.db")}
    else:
        url = settings.broker_url
        if url.lower().startswith("rediss:"):
            # kombu verifies nothing by default. Any ssl_ option in the URL replaces this.
            app.conf.broker_use_ssl = {"ssl_cert_reqs": ssl.CERT_REQUIRED}
        # Without these, a frozen Redis would block a publisher for minutes.
        options = {
            "socket_timeout": SOCKET_SECONDS,
            "socket_connect_timeout": SOCKET_SECONDS,
            "max_retries": 0,
        }
    app.conf.update(
        # Not `broker_url`, which another application's CELERY_BROKER_URL would override.
        broker_read_url=url,
        broker_write_url=url,
        broker_transport_options=options,
        broker_connection_max_retries=None,
        broker_connection_retry_on_startup=True,
        task_serializer="json",
        accept_content=["json"],
        task_ignore_result=True,
        task_publish_retry=False,
        # Together: a busy worker holds no second message that an idle one could be woken by.
        task_acks_late=True,
        worker_prefetch_multiplier=1,
        worker_cancel_long_running_tasks_on_connection_loss=False,
        worker_enable_remote_control=False,
    )
    return app
