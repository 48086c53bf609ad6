import { euros } from "acme-money";

/** @param {{cents: number, quantity: number}[]} items */
export const total = (items) => euros(items.reduce((sum, item) => sum + item.cents, 0));
