"""Words in place of the images that a model refuses. Only the present question's own cannot be replaced."""

from collections.abc import AsyncGenerator, Callable, Container
from contextlib import aclosing
from dataclasses import dataclass, field, replace
from typing import Any
from weakref import WeakKeyDictionary, WeakSet

from agent.context import window
from agent.context.images import NO_IMAGE, images_in
from agent.model import Model, ModelError, ModelWrapper, Piece, Request, complete
from agent.transcript import Image, Question, Reply, Restart, Result, well_formed

# With nothing of the conversation, since a description serves whoever has the same image.
DESCRIBE = "Describe this image for someone who cannot see it. Copy out the text and numbers in it exactly."
UNSEEN = "\n[This result has an image, which you cannot see.]"
DESCRIBED = "\n[What an image in this result shows]\n{}\n[End of description]"


@dataclass(frozen=True)
class Describer:
    """Asks once about each image, and forgets it when no transcript holds it any more."""

    model: Callable[[], Model] | None = None
    _told: WeakKeyDictionary[Image, str] = field(default_factory=WeakKeyDictionary)

    async def in_words(self, image: Image) -> str:
        """The note that takes the place of a tool's image."""
        if not self.model:
            return UNSEEN
        if image not in self._told:
            self._told[image] = await _describe(self.model(), image)
        return self._told[image]


async def _describe(model: Model, image: Image) -> str:
    try:
        reply = await complete(model, Request("", [Question(DESCRIBE, images=(image,))]))
    except ModelError as error:
        error.report()
        return UNSEEN
    text = window.clip(well_formed(reply.text).strip(), window.MAX_RESULT_TOKENS)
    return DESCRIBED.format(text) if text and not reply.problem else UNSEEN


@dataclass(frozen=True)
class WithWordsForImages(ModelWrapper):
    """Sends a refused request again without images. It remembers those, since the model may take others."""

    model: Model
    describer: Describer = field(default_factory=Describer)
    _refused: WeakSet[Image] = field(default_factory=WeakSet, compare=False)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.model, name)

    def stream(self, request: Request) -> AsyncGenerator[Piece, None]:
        return (
            self._stream_or_replace_images(request) if _dispensable(request) else self.model.stream(request)
        )

    async def _stream_or_replace_images(self, request: Request) -> AsyncGenerator[Piece, None]:
        images = _dispensable(request)
        left_out = images.intersection(self._refused)
        while True:
            sent = await self._without(request, left_out) if left_out else request
            try:
                async with aclosing(self.model.stream(sent)) as pieces:
                    async for piece in pieces:
                        if isinstance(piece, Reply):
                            self._refused.update(left_out)
                        yield piece
                return
            except ModelError as error:
                if left_out == images or not (error.reason in ("no_vision", "rejected") or error.vague):
                    raise
            left_out = images
            yield Restart()

    async def _without(self, request: Request, images: Container[Image]) -> Request:
        messages = list(request.messages)
        start = window.present_start(messages)
        for at, message in enumerate(messages):
            if at != start and not isinstance(message, Reply) and message.images:
                told = [
                    await self.describer.in_words(image) if isinstance(message, Result) else NO_IMAGE
                    for image in message.images
                    if image in images
                ]
                kept = tuple(image for image in message.images if image not in images)
                messages[at] = replace(message, text=message.text + "".join(told), images=kept)
        # A description may be longer than what its image was allowed.
        return await window.fitted_to(self.model, replace(request, messages=messages))


def _dispensable(request: Request) -> set[Image]:
    """The images of tools and of earlier questions."""
    if not images_in(request.messages):
        return set()
    start = window.present_start(request.messages)
    return set(images_in([*request.messages[:start], *request.messages[start + 1 :]]))
