"""The station's SuperLink: Flower's, behind two middlewares. It takes `flower-superlink`'s flags."""

from flwr.superlink import extensions
from flwr.superlink.cli import flower_superlink
from starlette.middleware import Middleware

from cellfed_server.flower_internals.owner_only import OwnerOnly
from cellfed_server.flower_internals.shortcut import Shortcut

if __name__ == "__main__":
    # The shortcut may come first, since each of its calls carries a signature or a token.
    extensions.get_middleware = lambda: (Middleware(Shortcut), Middleware(OwnerOnly))
    flower_superlink()
