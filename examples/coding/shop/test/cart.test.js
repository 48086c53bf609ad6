import assert from "node:assert";
import { test } from "node:test";
import { total } from "../src/cart.js";

test("each item counts as often as it was ordered", () => {
  assert.equal(total([{ cents: 450, quantity: 3 }]), "€13.50");
});
