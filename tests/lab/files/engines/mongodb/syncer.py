#!/opt/server/bin/python
"""In place of the addon's supervisor: founds the replica set, makes the root user, and reports the member's state."""

import os
import sys
import time
from pathlib import Path

from pymongo import MongoClient
from pymongo.errors import OperationFailure, PyMongoError

MEMBERS = os.environ["MONGODB_POD_FQDN_LIST"].split(",")
OPTIONS = {"directConnection": True, "serverSelectionTimeoutMS": 2000}
NO_USER_YET = 18


def has_no_set(host):
    with MongoClient(host, **OPTIONS) as client:
        return "setName" not in client.admin.command("hello")


def found(local):
    hello = local.admin.command("hello")
    if hello["isWritablePrimary"]:
        local.admin.command("createUser", "root", pwd=os.environ["MONGODB_PASSWORD"], roles=["root"])
    elif os.environ["POD_NAME"].endswith("-0") and all(map(has_no_set, MEMBERS)):
        members = [{"_id": index, "host": host} for index, host in enumerate(MEMBERS)]
        local.admin.command("replSetInitiate", {"_id": os.environ["MONGODB_REPLICA_SET_NAME"], "members": members})


def supervise():
    local = MongoClient("127.0.0.1", **OPTIONS)
    root = MongoClient("127.0.0.1", username="root", password=os.environ["MONGODB_PASSWORD"], **OPTIONS)
    while True:
        role = ""
        try:
            try:
                members = root.admin.command("replSetGetStatus")["members"]
                role = next(member["stateStr"].lower() for member in members if member.get("self"))
            except OperationFailure as failure:
                if failure.code == NO_USER_YET:
                    found(local)
        except PyMongoError as error:
            print(error, flush=True)
        Path("/tools/role.new").write_text(role)
        os.replace("/tools/role.new", "/tools/role")
        time.sleep(2)


if os.fork() == 0:
    supervise()
os.execv(sys.argv[2], sys.argv[2:])
