import { createServer } from "node:http";
import { total } from "./cart.js";

const cart = [{ cents: 450, quantity: 3 }];

createServer((_request, response) => {
  response.setHeader("Content-Type", "text/html; charset=utf-8");
  response.end(`<!doctype html><title>Cart</title><p>3 mugs</p><h1>Total: ${total(cart)}</h1>`);
}).listen(3000);
