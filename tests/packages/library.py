"""A real GraphQL server, Strawberry on uvicorn, with a small library behind it."""

import enum
import socket
import threading
from collections.abc import Iterable
from contextlib import contextmanager
from typing import Annotated

import strawberry
import uvicorn
from strawberry import relay
from strawberry.asgi import GraphQL

BOOKS = 230


@strawberry.enum
class State(enum.Enum):
    SHELVED = "shelved"
    LENT = "lent"


@strawberry.type
class Author:
    id: strawberry.ID
    name: str
    password_hash: str = "never asked for"


@strawberry.type
class Book(relay.Node):
    number: relay.NodeID[int]
    title: str
    state: State
    author: Author

    @strawberry.field
    def rating(self, scale: int) -> int:
        if self.number == 2:
            raise ValueError("No rating yet")
        return scale


@strawberry.type
class Shelf:
    id: strawberry.ID
    name: str
    held: strawberry.Private[list[Book]]

    @relay.connection(relay.ListConnection[Book], max_results=30)
    def books(self) -> Iterable[Book]:
        return self.held


@strawberry.input
class NewBook:
    title: str
    state: State = State.SHELVED


@strawberry.type
class Complaint:
    message: str


@strawberry.type
class Added:
    book: Book | None
    user_errors: list[Complaint]


@strawberry.type
class Film:
    title: int


@strawberry.type
class AuthorPage:
    items: list[Author]
    total: int


@strawberry.type
class Query:
    @relay.connection(relay.ListConnection[Book])
    def books(self, info: strawberry.Info, state: State | None = None) -> Iterable[Book]:
        """The books of the library."""
        return [book for book in info.context.books if state in (None, book.state)]

    @strawberry.field
    def book(self, info: strawberry.Info, number: int) -> Book | None:
        return next((book for book in info.context.books if book.number == number), None)

    @strawberry.field
    def shelf(self, info: strawberry.Info, name: str) -> Shelf | None:
        return Shelf(id="s", name=name, held=info.context.books[:70]) if name == "top" else None

    @strawberry.field
    def titles(self, info: strawberry.Info, limit: int = 50, offset: int = 0) -> list[str]:
        return [book.title for book in info.context.books[offset : offset + limit]]

    @strawberry.field
    def authors(self, page: int = 1) -> AuthorPage:
        numbers = range(25)[(page - 1) * 10 : page * 10]
        return AuthorPage(items=[Author(id=n, name=f"Author {n}") for n in numbers], total=25)

    @strawberry.field
    def search(
        self, info: strawberry.Info
    ) -> list[Annotated[Book | Film, strawberry.union("Found")]]:
        return [info.context.books[0], Film(title=1984)]


@strawberry.type
class Mutation:
    @strawberry.mutation
    def lend(self, info: strawberry.Info, title: str) -> Book:
        for book in info.context.books:
            if book.title == title:
                book.state = State.LENT
                return book
        raise ValueError(f"No book is called {title}")

    @strawberry.mutation
    def add_book(self, info: strawberry.Info, input: NewBook) -> Added:
        if not input.title:
            return Added(book=None, user_errors=[Complaint(message="A title is needed")])
        return Added(book=info.context.add(input.title, input.state), user_errors=[])


SCHEMA = strawberry.Schema(Query, Mutation)


class Library(GraphQL):
    """It answers at any path, and only to its `key` once that is set."""

    def __init__(self):
        super().__init__(SCHEMA)
        self.books, self.key, self.posts, self.url = [], "", 0, ""
        for number in range(BOOKS):
            self.add(f"Book {number}", State.SHELVED)

    def add(self, title, state):
        author = Author(id="a", name="Austen")
        self.books.append(Book(number=len(self.books), title=title, state=state, author=author))
        return self.books[-1]

    async def get_context(self, request, response):
        return self

    async def __call__(self, scope, receive, send):
        self.posts += scope["method"] == "POST"
        if self.key and (b"authorization", f"Bearer {self.key}".encode()) not in scope["headers"]:
            await send({"type": "http.response.start", "status": 401})
            await send({"type": "http.response.body"})
        else:
            await super().__call__(scope, receive, send)


@contextmanager
def serving():
    library = Library()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        library.url = f"http://127.0.0.1:{listener.getsockname()[1]}/graphql"
        config = uvicorn.Config(library, lifespan="off", log_config=None, ws="none")
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield library
        finally:
            server.should_exit = True
            thread.join()
