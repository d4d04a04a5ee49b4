"""What timed ingress actions share."""

from abc import abstractmethod

from domain.actions.base import BuiltIn
from domain.actions.context import Context
from domain.errors import Refused
from domain.model.action import ActionType
from domain.model.intake import Collected, Intake
from domain.model.results import Result


class Ingress(BuiltIn):
    action_type = ActionType.TIMED_INGRESS

    @abstractmethod
    def collect(self, context: Context, intake: Intake) -> Collected:
        """Raising ActionFailed or Refused ends the run UNHEALTHY. What it took is kept."""

    def run(self, context: Context) -> Result:
        raise Refused("An ingress action runs only in a timed data source")
