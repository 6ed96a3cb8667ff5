# Replies for `--model script/FILE`: for each op, what the model says at each step.
_plan:
  - calls:
      - { tool: read_file, input: { path: src/cart.js } }
      - { tool: read_file, input: { path: src/orders.js } }
  - calls:
      - tool: submit_plan
        input:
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

review-cart:
  - calls:
      - { tool: read_file, input: { path: src/cart.js } }
  - calls:
      - tool: write_artifact
        input:
          name: cart.md
          content: |
            1. src/cart.js:12: `i <= cart.length` reads past the end, so `subtotal` throws for every cart. Use `<`.
            2. src/cart.js:22: `amount * percent` makes 10% off 1000 come to -9000, not 900. Divide by 100.
  - Two defects, in cart.md.

review-orders:
  - calls:
      - { tool: read_file, input: { path: src/orders.js } }
  - calls:
      - tool: write_artifact
        input:
          name: orders.md
          content: |
            1. src/orders.js:12: `paid` is a promise, so a declined card still makes a paid order. Await `charge`.
            2. src/orders.js:26: the status never becomes "refunded", so a second call pays out again. Set it first.
  - Two defects, in orders.md.

verify:
  - calls:
      - { tool: read_file, input: { path: src/cart.js } }
      - { tool: read_file, input: { path: src/orders.js } }
  - calls:
      - tool: submit_verdict
        input:
          should_continue: false
          approved: true
          reason: All four defects are in the code at the lines given, and I found no other.
          next_steps: []

_synthesis:
  - |
    # Four defects in src/

    1. **Every checkout crashes** (src/cart.js:12). `subtotal` loops to `i <= cart.length` and reads past the
       last item. Use `<`.
    2. **A declined card makes a paid order** (src/orders.js:12). `charge` is not awaited, and a promise is always
       truthy. Add `await`.
    3. **An order can be refunded without end** (src/orders.js:26). Its status never becomes "refunded". Set it
       before calling the gateway, and restore it if that call fails.
    4. **Discounts are 100 times too large** (src/cart.js:22). 10% off 1000 gives -9000. Divide `percent` by 100.

    The critic checked all four against the code and approved. No code was run.
