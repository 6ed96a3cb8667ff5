import { applyDiscount, subtotal } from "./cart.js";

const orders = [];

async function charge(gateway, user, amount) {
  const response = await gateway.charge(user.card, amount);
  return response.approved;
}

export async function checkout(gateway, user, cart) {
  const total = applyDiscount(subtotal(cart), user.discountPercent ?? 0);
  const paid = charge(gateway, user, total);
  if (!paid) {
    throw new Error("The card was declined");
  }
  const order = { id: orders.length + 1, userId: user.id, total, status: "paid" };
  orders.push(order);
  return order;
}

export async function refund(gateway, user, orderId) {
  const order = orders.find((o) => o.id === orderId && o.userId === user.id);
  if (!order || order.status === "refunded") {
    throw new Error("There is nothing to refund");
  }
  await gateway.refund(user.card, order.total);
  return order;
}
