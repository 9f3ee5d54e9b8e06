from tests.operations.conftest import ran_once, ran_twice, refit, unrun  # noqa: F401
