"""Short ways to talk to a running service."""


def ask(service, route, **body):
    response = service.post(route, json=body)
    assert response.status_code == 200, response.text
    return response.json()


def item_ids(service, route, **body):
    return [item["item_id"] for item in ask(service, route, **body)["items"]]


def scores(service, route, **body):
    return {item["item_id"]: item["score"] for item in ask(service, route, **body)["items"]}


def click(service, user_id, item_id, **more):
    return ask(service, "/events", events=[{"user_id": user_id, "item_id": item_id, "type": "click", **more}])


def workers_of(service):
    processes = service.process.children(recursive=True)
    return [process for process in processes if "_bentoml_impl.worker.service" in process.cmdline()]
