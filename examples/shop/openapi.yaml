openapi: 3.1.0
info:
  title: Shop
  version: "1"
  description: Orders and refunds of a made-up shop.
servers:
  - url: /
paths:
  /orders:
    get:
      operationId: list_orders
      summary: List orders
      parameters:
        - {name: state, in: query, schema: {type: string, enum: [open, delivered, refunded]}}
        - {name: page, in: query, schema: {type: integer, minimum: 1}}
      responses:
        "200":
          description: Up to 50 orders. The Link header names the next page.
          content:
            application/json:
              schema: {type: array, items: {$ref: "#/components/schemas/Order"}}
  /orders/{id}/refund:
    post:
      operationId: refund
      summary: Refund an order
      parameters:
        - {name: id, in: path, required: true, schema: {type: integer}}
      responses:
        "200":
          description: The order, now refunded.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Order"}
        "404": {description: There is no such order.}
        "409": {description: The order is not a delivered one.}
components:
  schemas:
    Order:
      type: object
      properties:
        id: {type: integer}
        state: {type: string}
        days_late: {type: integer}
        price: {type: integer}
