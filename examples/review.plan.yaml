# yaml-language-server: $schema=../plan.schema.json
goal: Review src/ and report the real defects
agents:
  - { id: pricing, role: reviewer }
  - { id: payments, role: reviewer }
  - { id: judge, role: critic }
operations:
  - id: review-cart
    agent_id: pricing
    instruction: Read src/cart.js and check its arithmetic. Write each defect to cart.md, for the judge.
    outputs: [cart.md]
  - id: review-orders
    agent_id: payments
    instruction: Read src/orders.js and follow a payment and a refund. Write each defect to orders.md, for the judge.
    outputs: [orders.md]
  - id: verify
    agent_id: judge
    depends_on: [review-cart, review-orders]
    control: true
    instruction: >-
      Check ../pricing/cart.md and ../payments/orders.md against the code in src/.
      Approve if each defect is real and no serious one is missing.
synthesis: true
