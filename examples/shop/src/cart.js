// A cart is a list of { sku, price, quantity }. Prices are in cents.

export function addItem(cart, sku, price, quantity) {
  if (!Number.isInteger(quantity) || quantity < 1) {
    throw new Error("Quantity must be a whole number of 1 or more");
  }
  cart.push({ sku, price, quantity });
}

export function subtotal(cart) {
  let sum = 0;
  for (let i = 0; i <= cart.length; i++) {
    sum += cart[i].price * cart[i].quantity;
  }
  return sum;
}

export function applyDiscount(amount, percent) {
  if (percent < 0 || percent > 100) {
    throw new Error("A discount is from 0 to 100 percent");
  }
  return Math.round(amount - amount * percent);
}
