"""Mutates valid requests of every call through their descriptors, and sends them to a real pool.

TILEWISE_FUZZ_SEED and TILEWISE_FUZZ_REQUESTS give other and longer runs.
"""

import collections
import os
import random
import re

import grpc
import numpy as np
from google.protobuf.descriptor import FieldDescriptor as Field
from google.protobuf.text_format import MessageToString, Parse

from service import METHODS, TIMEOUT, Gateway, copy, eventually, integers, multiply, operand, tile
from tilewise.v1 import job_pb2

A = np.eye(6) + np.triu(integers(6, 6), 1)
EDGES = [-(2**63), -(2**31), -1, 2**31 - 1, 2**31, 2**32, 2**48, 2**62, 2**63 - 1, 2**64 - 1]
TEXTS = ["", "a", "a.npy", "*", "..", "../a", "a\0", "'; --", "$(a)", "%s%n", "é" * 129, "x" * 5000]
REALS = [0, 1, -1, 0.5, 1e30, 5e-324, float("inf"), float("nan")]
FUZZED = [method for method in METHODS if method != "StopService"]
CLEAR_ERRORS = {
    "INVALID_ARGUMENT",
    "OUT_OF_RANGE",
    "NOT_FOUND",
    "FAILED_PRECONDITION",
    "ALREADY_EXISTS",
    "RESOURCE_EXHAUSTED",
    "PERMISSION_DENIED",
    "DEADLINE_EXCEEDED",
    "CANCELLED",
    "ABORTED",
    "DATA_LOSS",
}


class Fuzzer:
    def __init__(self, client, seed):
        self.client, self.random = client, random.Random(seed)
        self.accepted = collections.defaultdict(list)  # steps that ran, by operation

    def restock(self):
        """Replaces what earlier requests have deleted, closed or left behind."""
        client = self.client
        for matrix in client.ListMatrices(include_unnamed=True).matrices:
            client.DeleteMatrix(matrix={"id": matrix.id})
        self.session, self.uploading = client.OpenSession().id, client.create(A)
        self.matrix = client.upload(A, "LAYOUT_GRID", name="a")
        client.upload(A[:, :1], name="column")
        history = {"type": "ELEMENT_TYPE_FLOAT64", "rows": 6, "cols": 1, "slots": 3}
        client.wait(client.submit({"lbfgs_create": history, "outputs": [{"name": "history"}]}))
        self.job = client.submit(copy(A)).id

    def operand(self):
        return operand(self.random.choice(["a", "a", "a", "column", "history", A, A[:, :1]]))

    def fill(self, message, depth=0):
        """Gives most operands, and some other fields, a likely value."""
        for field in message.DESCRIPTOR.fields:
            if field.is_repeated:
                if field.message_type and field.message_type.name == "Operand":
                    getattr(message, field.name).extend([self.operand(), self.operand()])
                continue
            if field.message_type is None:
                if field.type != Field.TYPE_STRING and self.random.random() < 0.5:
                    likely = field.enum_type.values[1].number if field.enum_type else 1
                    setattr(message, field.name, likely)
            elif field.message_type.name == "Operand":
                if self.random.random() < 0.8:
                    getattr(message, field.name).CopyFrom(self.operand())
            elif depth < 2 and self.random.random() < 0.7:
                self.fill(getattr(message, field.name), depth + 1)

    def step(self):
        name = self.random.choice(job_pb2.Step.DESCRIPTOR.oneofs_by_name["operation"].fields).name
        if self.accepted[name] and self.random.random() < 0.8:
            return self.random.choice(self.accepted[name])
        step = job_pb2.Step()
        getattr(step, name).SetInParent()
        self.fill(getattr(step, name))
        return step

    def learn_steps(self):
        """Finds valid steps of every operation, for the mutations to start from."""
        self.client.run({"save_npy": {"a": {"name": "a"}, "path": "a.npy"}})
        self.accepted["save_npy"] = [job_pb2.Step(save_npy={"a": {"name": "a"}, "path": "b.npy"})]
        load = self.client.InspectFiles(pattern="a.npy")
        self.accepted["load_npy"] = [job_pb2.Step(load_npy=load)]
        for function in "add", "less", "divide":
            terms = [{"operand": 0}, {"integer": 2}, {"function": function, "arguments": [0, 1]}]
            evaluate = {"operands": [{"name": "a"}], "terms": terms}
            self.accepted["evaluate"] += [
                job_pb2.Step(evaluate=evaluate | reduction)
                for reduction in ({}, {"reduction": "REDUCTION_SUM"})
            ]
        a, column = {"name": "a"}, {"name": "column"}
        indices = np.array([0, -1, 5, 2, 2, -6]).tobytes()
        listed = {"type": "ELEMENT_TYPE_INT64", "rows": 6, "cols": 1, "data": indices}
        rows = {"indices": {"inline_matrix": listed}}
        cols = {"slice": {"start": 5, "step": -1, "count": 6}}
        for pointwise in False, True:
            picks = {"a": a, "rows": rows, "cols": cols, "pointwise": pointwise}
            self.accepted["take"].append(job_pb2.Step(take=picks))
            self.accepted["put"].append(job_pb2.Step(put=picks | {"values": column}))
        self.accepted["reshape"].append(job_pb2.Step(reshape={"a": a, "rows": 4, "cols": 9}))
        count = np.count_nonzero(A)
        self.accepted["nonzero"].append(job_pb2.Step(nonzero={"a": a, "count": count}))
        order = {"type": "ELEMENT_TYPE_INT64", "rows": 6, "cols": 1}
        order["data"] = np.arange(6, dtype="<i8").tobytes()
        lu = {"factors": {"name": "a"}, "permutation": {"inline_matrix": order}, "a": {"name": "a"}}
        self.accepted["lu_solve"] = [job_pb2.Step(lu_solve={"lu": lu, "b": {"name": "column"}})] * 5
        for field in job_pb2.Step.DESCRIPTOR.oneofs_by_name["operation"].fields:
            for _ in range(1500):
                step = job_pb2.Step()
                self.fill(getattr(step, field.name))
                if self.send("Plan", self.client.request("Plan", steps=[step])):
                    self.accepted[field.name].append(step)
                if len(self.accepted[field.name]) >= 5 or field.name.endswith("_npy"):
                    break
            assert self.accepted[field.name], f"no valid {field.name} step was found"

    def try_whole_numbers(self):
        """Gives every valid step bool and int64 in place of float64. Returns those that ran."""
        ran = set()
        for kind in "ELEMENT_TYPE_BOOL", "ELEMENT_TYPE_INT64":
            for name in "a", "column":
                step = {"copy": {"a": {"name": name}, "type": kind}}
                self.client.wait(self.client.submit(step | {"outputs": [{"name": f"{name}2"}]}))
            for name, steps in self.accepted.items():
                for step in steps:
                    text = re.sub(r'name: "(a|column)"', r'name: "\g<1>2"', MessageToString(step))
                    changed = Parse(text.replace("ELEMENT_TYPE_FLOAT32", kind), job_pb2.Step())
                    request = self.client.request("Run", job={"steps": [changed]})
                    if changed != step and self.send("Run", request):
                        ran.add(name)
        return ran

    def request(self, method):
        known = {
            "session_id": self.session,
            "job_id": self.job,
            "matrix_id": self.uploading,
            "matrix": {"id": self.matrix},
            "spec": {"type": "ELEMENT_TYPE_FLOAT64", "rows": 6, "cols": 6},
            "tile": tile(A, 0, 0, 6, 6),
            "name": "b",
            "pattern": "a.npy",
            "options": {"file_count": 1},
            "steps": [self.step()],
            "job": {"steps": [self.step() for _ in range(self.random.choice([1, 1, 2]))]},
        }
        fields = METHODS[method].input_type.fields_by_name
        request = self.client.request(method, **{k: v for k, v in known.items() if k in fields})
        for _ in range(self.random.choice([0, 1, 1, 1, 2, 4])):
            self.mutate(request)
        return request

    def value(self, field):
        choice = self.random.choice
        if field.type == Field.TYPE_STRING:
            return choice(TEXTS)
        if field.type == Field.TYPE_BYTES:
            return self.random.randbytes(choice([0, 1, 8, 48, 288, 289]))
        if field.type in (Field.TYPE_DOUBLE, Field.TYPE_FLOAT):
            return choice(REALS)
        if field.type == Field.TYPE_BOOL:
            return choice([False, True])
        if field.type == Field.TYPE_UINT64:
            return choice([0, 1, 2**64 - 1, self.session, self.job, self.matrix, self.uploading])
        return choice(choice([range(8), range(8), EDGES]))

    def mutate(self, message):
        present = [field for field, _ in message.ListFields() if field.message_type]
        fields = present if present and self.random.random() < 0.75 else message.DESCRIPTOR.fields
        if not fields:
            return
        field = self.random.choice(fields)
        held = getattr(message, field.name)
        if self.random.random() < 0.05:
            message.ClearField(field.name)
        elif field.message_type and field.is_repeated:
            self.mutate(self.random.choice(held) if held else held.add())
        elif field.message_type:
            self.mutate(held)
        else:
            value = self.value(field)
            try:
                held.append(value) if field.is_repeated else setattr(message, field.name, value)
            except ValueError:  # The field is too narrow for it.
                message.ClearField(field.name)

    def call(self, method, request):
        if method != "UploadFiles":
            return self.client.call(method, request)
        parts = {"file": {"name": "a.csv", "size": 4}}, {"data": b"1,2\n"}
        requests = [request, *(self.client.request(method, **part) for part in parts)]
        if self.random.random() < 0.3:
            self.mutate(self.random.choice(requests))
        return self.client.stubs[method](iter(requests), TIMEOUT)

    def send(self, method, request):
        try:
            self.call(method, request)
        except grpc.RpcError as error:
            code, message = error.code().name, error.details()
        else:
            return True
        assert code in CLEAR_ERRORS, f"{message}\n{method}\n{request}"
        assert message not in ("", "Deadline Exceeded"), f"{method}\n{request}"
        return False


def test_no_request_harms_the_service(tmp_path):
    flags = ["--grid=2x1", "--block-size=2", "--threads=1", "--memory-limit=4MiB"]
    with Gateway(*flags, f"--data-root={tmp_path}") as gateway:
        client = gateway.client
        fuzzer = Fuzzer(client, int(os.environ.get("TILEWISE_FUZZ_SEED", "1")))
        fuzzer.restock()
        fuzzer.learn_steps()
        assert {"copy", "evaluate", "reduce", "save_npy"} <= fuzzer.try_whole_numbers()
        succeeded = set()
        for i in range(int(os.environ.get("TILEWISE_FUZZ_REQUESTS", "2000"))):
            if i % 50 == 0:
                eventually(lambda: client.GetPool().active_jobs == 0)
                fuzzer.restock()
            method = fuzzer.random.choice([*FUZZED, *["Run"] * 20])
            if fuzzer.send(method, fuzzer.request(method)):
                succeeded.add(method)
        assert succeeded == set(FUZZED)
        assert client.GetPool().epoch == 1, gateway.log()
        fuzzer.restock()
        np.testing.assert_array_equal(client.run(multiply("a", "a"))[0][0, 0], A @ A)
        for matrix in client.ListMatrices(include_unnamed=True).matrices:
            client.DeleteMatrix(matrix={"id": matrix.id})
        eventually(client.is_empty)
