metadata description = 'Application Insights, and alerts for work that is stuck.'

param name string
param location string
param topicId string
param functionPrincipalId string
param alertEmails string[]
param backlogLimit int

var metricsPublisher = '3913510d-42f4-4e42-8a64-420c390055eb'

// Storage reports a queue's length only once an hour, so these read the function's own records.
var records = 'traces | where message startswith \'{"event"\' | extend record = parse_json(message)'
var logAlerts = [
  {
    name: 'poison'
    description: 'A photo failed every try. Find the cause in the log, mend it, and run woodqc backfill.'
    query: 'requests | where name == "report_poison"'
    operator: 'GreaterThan'
    threshold: 0
  }
  {
    name: 'backlog'
    description: 'The queue stays long. See that the function runs, or allow it more instances.'
    query: '${records} | where record.event == "sweep" and toint(record.backlog) > ${backlogLimit}'
    operator: 'GreaterThan'
    threshold: 1
  }
  {
    name: 'silent'
    description: 'The timer function has not finished a run lately. Run woodqc doctor.'
    query: '${records} | where record.event == "sweep"'
    operator: 'LessThan'
    threshold: 1
  }
  {
    name: 'line'
    description: 'The newest revision of a line cannot serve, or photos come for a line that is not there. Run woodqc doctor.'
    query: '${records} | where record.event == "bad_revision" or record.error in ("unknown_line", "model_unavailable")'
    operator: 'GreaterThan'
    threshold: 0
  }
  {
    name: 'drift'
    description: 'The latest photos of a line are unlike those its model learned from. The page says how.'
    query: '${records} | where record.event == "drift"'
    operator: 'GreaterThan'
    threshold: 0
  }
]

resource workspace 'Microsoft.OperationalInsights/workspaces@2023-09-01' = {
  name: name
  location: location
  properties: { sku: { name: 'PerGB2018' }, retentionInDays: 30 }
}

resource insights 'Microsoft.Insights/components@2020-02-02' = {
  name: name
  location: location
  kind: 'web'
  properties: { Application_Type: 'web', WorkspaceResourceId: workspace.id, DisableLocalAuth: true }
}

resource publish 'Microsoft.Authorization/roleAssignments@2022-04-01' = {
  scope: insights
  name: guid(insights.id, functionPrincipalId, metricsPublisher)
  properties: {
    principalId: functionPrincipalId
    principalType: 'ServicePrincipal'
    roleDefinitionId: subscriptionResourceId('Microsoft.Authorization/roleDefinitions', metricsPublisher)
  }
}

resource ops 'Microsoft.Insights/actionGroups@2023-01-01' = {
  name: '${name}-ops'
  location: 'global'
  properties: {
    enabled: true
    groupShortName: name
    emailReceivers: [
      for (email, index) in alertEmails: { name: 'ops${index}', emailAddress: email, useCommonAlertSchema: true }
    ]
  }
}

resource onLogs 'Microsoft.Insights/scheduledQueryRules@2022-06-15' = [
  for alert in logAlerts: {
    name: '${name}-${alert.name}'
    location: location
    properties: {
      description: alert.description
      enabled: true
      severity: 2
      scopes: [insights.id]
      evaluationFrequency: 'PT5M'
      windowSize: 'PT30M'
      autoMitigate: true
      skipQueryValidation: true // A new workspace has no tables yet.
      criteria: {
        allOf: [{ query: alert.query, timeAggregation: 'Count', operator: alert.operator, threshold: alert.threshold }]
      }
      actions: { actionGroups: [ops.id] }
    }
  }
]

resource onDeadLetters 'Microsoft.Insights/metricAlerts@2018-03-01' = {
  name: '${name}-dead-letters'
  location: 'global'
  properties: {
    description: 'Event Grid could not deliver an event. Run woodqc doctor.'
    enabled: true
    severity: 2
    scopes: [topicId]
    evaluationFrequency: 'PT5M'
    windowSize: 'PT15M'
    criteria: {
      'odata.type': 'Microsoft.Azure.Monitor.SingleResourceMultipleMetricCriteria'
      allOf: [
        {
          name: 'deadLetters'
          criterionType: 'StaticThresholdCriterion'
          metricName: 'DeadLetteredCount'
          timeAggregation: 'Total'
          operator: 'GreaterThan'
          threshold: 0
        }
      ]
    }
    actions: [{ actionGroupId: ops.id }]
  }
}

output connectionString string = insights.properties.ConnectionString
