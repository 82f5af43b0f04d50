"""An order service, and a chat agent that answers from a cache of it. One cached total is out of date.

uvicorn app:app --port 8000 &
agenttest dry-run-validation shop --variables '{"order_id": "ORD-1001"}'
agenttest run shop      # the first row passes, and the second fails on order_total
"""

import re
from datetime import date
from typing import Any

from fastapi import FastAPI, HTTPException

ORDERS: dict[str, dict[str, Any]] = {
    "ORD-1001": {"status": "shipped", "total": 49.99, "delivery": {"estimatedDate": "2027-03-22"}},
    "ORD-1002": {"status": "processing", "total": 8.99, "delivery": {"estimatedDate": "2027-04-02"}},
}
CACHE = ORDERS | {"ORD-1002": ORDERS["ORD-1002"] | {"total": 12.99}}

app = FastAPI()


@app.get("/orders/{order_id}")
async def read_order(order_id: str) -> dict[str, Any]:
    if order_id not in ORDERS:
        raise HTTPException(404)
    return ORDERS[order_id]


@app.post("/chat")
async def chat(body: dict[str, str]) -> dict[str, str]:
    asked = re.search(r"ORD-\d+", body["message"])
    if not asked or asked[0] not in CACHE:
        return {"reply": "Which order do you mean?"}
    order = CACHE[asked[0]]
    day = date.fromisoformat(order["delivery"]["estimatedDate"])
    return {"reply": f"It is {order['status']}. The total is ${order['total']}, and it arrives on {day:%B} {day.day}."}
