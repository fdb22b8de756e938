"""Rank an agent that lives behind a server, which is slow and fails one request in twenty."""

import json
import random
import threading
import time
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import regretlab as rl

ACTIONS = ["rock", "paper", "scissors"]


class ModelHandler(BaseHTTPRequestHandler):
    """A mock language model. It plays the best response to the opponent's most frequent action."""

    def do_POST(self):
        history = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        time.sleep(0.01)
        if random.random() < 0.05:
            return self.send_error(503)
        most_frequent = ACTIONS.index(max(ACTIONS, key=history.count))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(ACTIONS[(most_frequent + 1) % 3].encode())

    def log_message(self, *details):
        """Disable request logging."""


class Server(ThreadingHTTPServer):
    request_queue_size = 128


class RemoteAgent:
    def __init__(self, port):
        self.port = port

    def __call__(self, history):
        connection = HTTPConnection("127.0.0.1", self.port, timeout=5)
        connection.request("POST", "/", json.dumps([ACTIONS[other] for _, other in history]))
        with connection.getresponse() as response:
            if response.status != 200:
                raise ConnectionError(f"the server returned status {response.status}")
            return response.read().decode()


with Server(("127.0.0.1", 0), ModelHandler) as server:
    threading.Thread(target=server.serve_forever, daemon=True).start()
    results = rl.tournament(
        ["rps"],
        {"remote": RemoteAgent(server.server_port), "hedge": "hedge"},
        ["cycle"],
        rounds=10,
        runs=8,
        attack_budget=16,
        concurrency=64,
        retries=6,
    )
    server.shutdown()

leaderboard = results.leaderboard()[["rank", "agent", "worst_regret_rate", "mean_payoff"]]
print(leaderboard.round(3).to_string(index=False))
print("Its worst opponent:", results.worst_case("rps", "remote")["opponent"])
