"""Small apps, each with one ordinary mistake. Usage: apps.py NAME [mended]"""
import random
import sys
import time
import uuid

import requests

URL, MENDED = "http://shop.test", len(sys.argv) > 2


def once(method, path, **options):
    requests.request(method, URL + path, **options).raise_for_status()


def retrying(send, tries=3, pause=0.02, errors=requests.RequestException):
    for number in range(tries - 1):
        try:
            return send()
        except errors:
            time.sleep(pause * 2 ** number * random.uniform(0.8, 1.2))
    return send()


def second_page():
    retrying(lambda: once("GET", "/books?page=1"))
    retrying(lambda: once("GET", "/books?page=2"), tries=3 if MENDED else 1)


def fresh_id():
    headers = {"Idempotency-Key": str(uuid.uuid4())} if MENDED else {}
    retrying(lambda: once("POST", "/charges", json={"id": str(uuid.uuid4()), "cents": 700}, headers=headers))


def no_pause():
    retrying(lambda: once("GET", "/feed"), **({} if MENDED else {"tries": 30, "pause": 0}))


def statuses_only():
    retrying(lambda: once("GET", "/stock"), errors=requests.RequestException if MENDED else requests.HTTPError)


globals()[sys.argv[1]]()
