"""An unmodified pyxxl executor with one handler."""

import asyncio
import os

from pyxxl import ExecutorConfig, PyxxlRunner
from pyxxl.ctx import g

app = PyxxlRunner(
    ExecutorConfig(
        xxl_admin_baseurl=os.environ["XXL_JOB_ADMIN_ADDRESSES"] + "/api/",
        access_token=os.environ["XXL_JOB_ACCESSTOKEN"],
        executor_app_name=os.environ["XXL_JOB_EXECUTOR_APPNAME"],
        executor_listen_host="127.0.0.1",
        executor_listen_port=int(os.environ["XXL_JOB_EXECUTOR_PORT"]),
        dotenv_try=False,
    )
)


def note(line: str) -> None:
    with open("seen.txt", "a", encoding="utf-8") as seen:
        seen.write(line + "\n")


@app.register(name="work")
async def work() -> object:
    params = g.xxl_run_data.executorParams
    note(f"started {params}")
    g.logger.info("working on %s", params)
    if params.startswith("fail"):
        raise ValueError("余额不足")
    if params.startswith("sleep"):
        try:
            await asyncio.sleep(600)
        except asyncio.CancelledError:
            note(f"interrupted {params}")
            raise
    return {"rows": 3}


app.run_executor()
