import click


@click.command("serve")
@click.option("--host", help="The address to listen on.  [default: 127.0.0.1]")
@click.option("--port", type=int, help="[default: 8000]")
def command(host: str | None, port: int | None) -> None:
    """Run the service. Settings come from ROADCAST_ variables or .env."""
    from service.settings import load_settings

    settings = load_settings(host=host, port=port)
    from service.http.server import serve

    serve(settings)
