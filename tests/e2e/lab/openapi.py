"""Holds the admin API's real answers against docs/openapi.yaml."""
import functools
import json
import re
from pathlib import Path

import jsonschema
import yaml


@functools.cache
def specification():
    return yaml.safe_load((Path(__file__).resolve().parents[3] / "docs/openapi.yaml").read_text())


def check_schema(value, schema):
    jsonschema.Draft202012Validator({**schema, "components": specification()["components"]}).validate(value)


def check_against_openapi(method, path, response):
    (operations,) = [item for pattern, item in specification()["paths"].items()
                     if re.fullmatch(re.sub(r"{\w+}", "[^/]+", pattern), path.split("?")[0])]
    answers = operations[method.lower()]["responses"]
    described = answers[str(response.status)] if response.status < 400 else answers["4XX"]
    check_schema(json.loads(response.body), described["content"][response["Content-Type"]]["schema"])
