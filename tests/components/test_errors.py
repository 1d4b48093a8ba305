from recfunnel.components.errors import UserError


def test_a_message_never_holds_the_password_of_an_address():
    error = UserError("Request to https://ann:p@ss@mlflow.example/api failed for ann@shop.example")
    assert str(error) == "Request to https://mlflow.example/api failed for ann@shop.example"
