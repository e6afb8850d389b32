openapi: 3.0.3
info: { title: Sample shop, version: "1", description: The sample API of tapwire. }
servers: [{ url: / }]
paths:
  /orders:
    get:
      operationId: listOrders
      tags: [orders]
      summary: List the orders
      description: The pages are behind a cursor. Now and then a later page answers 429.
      parameters:
        - { name: after, in: query, description: The `meta.next` of the page before, schema: { type: string } }
        - { name: limit, in: query, description: How many orders a page has, schema: { type: integer, default: 100 } }
        - name: status
          in: query
          description: Only orders in this state
          schema: { type: string, enum: [open, paid, shipped, returned] }
      responses:
        200:
          description: A page
          content:
            application/json:
              schema:
                properties:
                  data: { type: array, items: { $ref: "#/components/schemas/Order" } }
                  meta: { properties: { next: { type: string, nullable: true }, total: { type: integer } } }
  /products:
    get:
      operationId: listProducts
      tags: [products]
      summary: List the products
      description: A few records whose types differ from one to the next.
      responses:
        200:
          description: All products
          content:
            application/json:
              schema: { properties: { products: { type: array, items: { type: object } } } }
  /customers/{id}:
    get:
      operationId: getCustomer
      tags: [customers]
      summary: Get one customer
      parameters:
        - { name: id, in: path, required: true, description: From 1 to 200, schema: { type: integer, example: 3 } }
      responses:
        200:
          description: The customer
          content:
            application/json:
              schema: { properties: { name: { type: string }, email: { type: string }, tier: { type: string } } }
  /invoices:
    get:
      operationId: listInvoices
      tags: [invoices]
      summary: List the invoices
      description: The pages are numbered. The token is `let-me-in`.
      security: [{ token: [] }]
      parameters:
        - { name: page, in: query, schema: { type: integer, default: 1 } }
        - { name: per_page, in: query, description: At most 100, schema: { type: integer, default: 25 } }
      responses:
        200:
          description: A page
          content:
            application/json:
              schema:
                properties:
                  page: { type: integer }
                  per_page: { type: integer }
                  total: { type: integer }
                  invoices: { type: array, items: { type: object } }
  /tickets:
    post:
      operationId: openTicket
      tags: [customers]
      summary: Open a ticket
      requestBody:
        required: true
        content:
          application/json:
            schema:
              required: [customer, subject]
              properties: { customer: { type: integer, example: 3 }, subject: { type: string } }
      responses: { 201: { description: The new ticket } }
  /soap:
    post:
      operationId: getRates
      tags: [rates]
      summary: Get exchange rates by SOAP
      requestBody:
        content:
          text/xml:
            example: |
              <soap:Envelope xmlns:soap="http://schemas.xmlsoap.org/soap/envelope/">
                <soap:Body><GetRates xmlns="urn:example:rates"><Currency>EUR</Currency></GetRates></soap:Body>
              </soap:Envelope>
      responses: { 200: { description: The rates, content: { text/xml: {} } } }
components:
  securitySchemes:
    token: { type: http, scheme: bearer }
  schemas:
    Order:
      type: object
      properties:
        id: { type: integer }
        customer: { type: string }
        status: { type: string }
        total: { type: number }
        placed_at: { type: string, format: date-time }
