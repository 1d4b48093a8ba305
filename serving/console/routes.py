"""The routes of explanations and of the console."""

from fastapi import APIRouter

router = APIRouter()
