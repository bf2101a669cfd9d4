"""HTML rendering with autoescaping."""

from jinja2 import Environment, PackageLoader, StrictUndefined


def render_page(package: str, **values: object) -> str:
    """Render the template `report.html` of the subpackage `nightmoves.<package>`."""
    loader = PackageLoader(f"nightmoves.{package}", ".")
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    return environment.get_template("report.html").render(values)
