"""The whole fleet in one small reply, for drawing."""

from fastapi import APIRouter

from service.http.compression import Compressed

router = APIRouter(tags=["map"], route_class=Compressed)
